"""The classifier that tells objects from artifacts, sorts them, and finds them in fields."""
