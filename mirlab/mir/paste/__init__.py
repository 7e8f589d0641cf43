"""MIR as people paste it: cleaned, cut into versions, classified line by line, and handed to the grammar."""
