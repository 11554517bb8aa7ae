"""Acknowledgements, silences and outages, which all cut down what people are sent."""
