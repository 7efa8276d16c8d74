int demoFine(void);
int demoUnknown(demoMissing_t value);
#error this header is not for C
