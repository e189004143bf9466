"""What `import perfcamp` offers: each command as a function, with DataFrames for tables."""
