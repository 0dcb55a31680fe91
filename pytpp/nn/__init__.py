from pytpp.nn.recurrent import GRU, LSTM, RNN
