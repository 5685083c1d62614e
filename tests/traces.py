"""Waveform comparison for tests."""


def snapshot_waveform(waveform):
    """Return the entries, span and notes of ``waveform`` as values that support ``==``."""
    entries = {
        track.variable: [
            (position, track.get_value(index)) for index, position in enumerate(track.at)
        ]
        for track in waveform.tracks
    }
    return entries, waveform.span, waveform.notes
