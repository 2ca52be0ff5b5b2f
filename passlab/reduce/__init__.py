"""Makes failing cases smaller. Passes only propose; whether a proposal still fails is the caller's test."""
