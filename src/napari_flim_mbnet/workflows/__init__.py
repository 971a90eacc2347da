"""One function per action, called alike by the widgets, the command and the API."""
