"""What someone is asked to do while they are enrolled at the camera."""

from mgface_edge.reasons import ADVICE

PROMPTS = (
    "Look straight at the camera",
    "Turn your head a little to one side",
    "Now a little to the other side",
)
HINTS = {str(reason): advice for reason, advice in ADVICE.items()}
HINTS |= {"masked": "take off your mask", "two_faces": "stand alone in front of the camera"}
