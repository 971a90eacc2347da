"""One frozen model per task. A setting's name, default, bounds, unit and help stand only here."""
