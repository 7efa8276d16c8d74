int demoFine(void);
#ifdef DEMO_PER_THREAD
#error no per-thread streams
#endif
