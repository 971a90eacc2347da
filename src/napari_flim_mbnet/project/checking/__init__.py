"""The user checks a model: by judging its objects, and by counting by hand."""
