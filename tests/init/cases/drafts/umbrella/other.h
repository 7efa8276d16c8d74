int other_start(void);
