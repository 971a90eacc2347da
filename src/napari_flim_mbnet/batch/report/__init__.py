"""What people look at after a batch: the report, the contact sheet and figures."""
