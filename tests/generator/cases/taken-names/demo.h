void flush(void);
void create(void);
void record(void);
void demo_load(void);
