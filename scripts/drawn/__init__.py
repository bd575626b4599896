"""Generated pictures, from which the text screen learns. No photo and no other model is used."""
