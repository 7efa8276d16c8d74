void demoSort(int (*compare)(const void *, const void *));
void demoWatch(void notify(int event, void *data), void *data);
