"""What is stored: the face model, the landmarker, landmark sets."""
