"""The pretrained network: its layers, its weights, and the FLIM layer between body and head."""
