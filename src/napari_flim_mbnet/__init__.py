"""Find and count cells and parasite eggs from a few clicks."""
