#ifdef DEMO_PER_THREAD
#define STREAM(name) name##_ptsz
#define demoOnlyThere demoOnlyThere_ptsz
#else
#define STREAM(name) name
#endif

#define demoAlloc demoAlloc_v2
#define demoCopy STREAM(demoCopy_v2)
#define demoLaunch STREAM(demoLaunch)
#define demoInstantiate demoInstantiateWithFlags
int demoAlloc(void);
int demoCopy(void);
int demoLaunch(void);
int demoInstantiate(void);
int demoOnlyThere(void);

/* Without a macro, these are two functions. */
int demoSync(void);
int demoSync_v2(int context);

int demoGemm_v2_64(void);
#define demoGemm_64 demoGemm_v2_64

int demoNew(void);
#define demoFormer demoNew

int demoInit(void);
int demoInit_v2(int flags);
#define demoInit demoInit_v2

int demoLabelled(void) __asm__("demoLabelled64");
int demoLabelled64(void);

int __demoLink_13_0(int handle, const char *const *options);
static inline int demoLink(int handle, const char **options)
{
    return __demoLink_13_0(handle, options);
}

int demoSubtract(int a, int b);
static inline int demoSwapped(int a, int b) { return demoSubtract(b, a); }

#ifdef DEMO_PER_THREAD
int demoByLabel(void) __asm__("demoByLabel_ptsz");
#else
int demoByLabel(void);
#endif

int demoLookUp(int flags);
#ifdef DEMO_PER_THREAD
static inline int demoLookUp_ptsz(int flags) { return demoLookUp(flags | 2); }
#define demoLookUp demoLookUp_ptsz
#endif
