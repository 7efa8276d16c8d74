int demoFine(void);
