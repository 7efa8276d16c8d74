/* Linux: where the libraries that come with the driver lie, when the dynamic loader has not been
 * told. The command includes this too, so that it finds the same driver. */
#ifndef CUSHIM_PLATFORM_LINUX_FOLDERS_H
#define CUSHIM_PLATFORM_LINUX_FOLDERS_H

#define CSM_DRIVER_FOLDERS                                                           \
    "/usr/local/nvidia/lib64",                           /* Kubernetes and Docker */ \
        "/usr/local/nvidia/lib", "/.singularity.d/libs", /* Apptainer */             \
        "/usr/lib/wsl/lib",                              /* WSL */                   \
        "/run/opengl-driver/lib"                         /* NixOS */

#endif
