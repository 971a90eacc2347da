"""The contour method: a learned decoder, and star-convex outlines around its peaks."""
