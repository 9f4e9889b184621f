"""The second assignment: captioning with an LSTM, or retrieval. Start at recurrent.ipynb."""
