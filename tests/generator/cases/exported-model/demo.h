#define DEMO_VERSION 1020
#define DEMO_TEXT "tab\t\"é\""
typedef enum { DEMO_OK, DEMO_FAILED } demoResult;
typedef struct demoBox { unsigned flag : 1; union { char name[4]; }; } demoBox;

#define demoOpen demoOpen_v2
demoResult demoOpen(const demoBox *box);
int demoPrint(const char *format, ...);
