"""What all panels of one viewer share: the open project, its jobs, and the image on show."""
