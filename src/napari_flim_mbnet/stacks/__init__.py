"""From the objects of single planes to objects in space."""
