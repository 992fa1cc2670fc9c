"""What threads wait for, who may answer, and which question an answer belongs to."""
