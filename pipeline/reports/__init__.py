"""What radiology reports and Chest ImaGenome's scene graphs say about a film."""
