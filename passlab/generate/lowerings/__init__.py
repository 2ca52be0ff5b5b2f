"""The cases of `passlab layout prove`: which there are, their TTGIR, and what each must compute."""
