"""From a wrong run on the emulator to the op of the final TTGIR whose lowering is wrong.

tapping   lowers that IR again, with taps that show each value
expected  what the reference has in those places
reading   sets the two side by side, by the layouts that the IR promises
blame     draws the conclusion, and tests it
recovery  finds the map that the PTX of an op that moves data really implements
"""
