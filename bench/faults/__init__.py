"""Sends messages through nginx while things break, then compares what clients were told with what is stored.

python -m bench.faults [--messages 2000] [--seed 1] [--without-checkpoints]
python -m bench.faults --load all [--checkout FOLDER]
"""
