void demoTake(int **twice, char *(*rows)[3]);
