"""What is done with objects once they are found: corrections, measurements and counts."""
