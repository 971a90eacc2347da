"""Fast array operations that belong to no one method, and the way in which all are compiled."""
