struct demoIncomplete;

int demoKept(void);
int demoPrint(const char *format, ...);
static inline int demoInline(void) { return 1; }
#define demoMacro(x) demoKept()
extern int demoVariable;
int demoSecretOne(void);
int demoUnexported(void);
int demoOpaqueByValue(struct demoIncomplete value);
int demoMatrix(int n, int cells[n][n]);
int otherFunction(void);
