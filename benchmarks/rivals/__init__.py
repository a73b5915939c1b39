"""What a researcher could write instead. None of it uses tdneuron."""
