void demoSort(int (*compare)(const void *, const void *));
