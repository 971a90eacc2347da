"""Keep a project saved while the user works, and find it again."""
