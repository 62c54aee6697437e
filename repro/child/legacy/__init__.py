"""What only old releases of TensorFlow need."""
