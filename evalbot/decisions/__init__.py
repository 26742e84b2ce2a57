"""What people have to decide, and the edits that each answer stands for."""
