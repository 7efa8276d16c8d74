void window_close(int window);
