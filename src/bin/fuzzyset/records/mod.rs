//! Turns users' files into keys.
