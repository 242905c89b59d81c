"""All that outlives a process: rows in SQL, and uploaded files in a folder or a bucket."""
