"""What readers say of the keys: verdicts, corrected landmarks, and how far they agree."""
