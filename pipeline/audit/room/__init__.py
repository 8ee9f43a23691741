"""The reading room: a web application in which readers verify keys, correct them and sit exams."""
