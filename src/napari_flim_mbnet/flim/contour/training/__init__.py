"""What only the learning of a contour model needs."""
