"""Charts, each defined once with Altair for the dashboard, PNG and SVG. Its modules are slow to import."""
