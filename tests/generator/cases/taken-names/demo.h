void flush(void);
void create(void);
void record(void);
void demo_load(void);
void *make(void);
void make_owned(void);
void unmake(void *thing);
