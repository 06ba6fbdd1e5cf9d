"""Other tools' spellings of a schedule, translated to our keys as they come in. None of them is ever stored."""
