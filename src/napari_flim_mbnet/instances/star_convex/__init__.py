"""Objects as star-convex outlines, each traced around one point."""
