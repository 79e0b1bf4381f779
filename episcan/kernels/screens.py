"""The three kinds of screen: for `g` and `lrt`, for `joint_g`, and for balanced accuracy."""

INTERACTION, JOINT, ACCURACY = "interaction", "joint", "accuracy"
