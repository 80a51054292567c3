"""The release of skylib whose API this edition has."""

version = "1.7.1"
