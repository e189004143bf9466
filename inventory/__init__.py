"""What exists: options, constraints and spaces; file formats; target systems; hosts."""
