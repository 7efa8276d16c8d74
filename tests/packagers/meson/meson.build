# A user's project. It takes an installed cushim if there is one, and otherwise subprojects/cushim.
project('app', 'c')

shims = dependency('cushim-cuda', required: false)
if shims.found()
  dropin = dependency('cushim-cuda-dropin')
  simulator = dependency('cushim').get_variable('simulator')
  needed = []
else
  cmake = import('cmake')
  options = cmake.subproject_options()
  options.add_cmake_defines({'CUSHIM_CUDA_INCLUDE_DIR': get_option('headers')})
  cushim = cmake.subproject('cushim', options: options)
  shims = [cushim.dependency('cushim_cuda'), cushim.dependency('cushim_runtime')]
  dropin = [cushim.dependency('cushim_cuda_dropin'), shims]
  needed = cushim.target('cushim_sim')
  simulator = needed.full_path()
endif

environment = {'CUSHIM_CUDA_LIBRARY': simulator}
foreach name, libraries : {'shims': shims, 'dropin': dropin}
  program = executable(name, name + '.c', dependencies: libraries)
  test(name, program, env: environment, depends: needed)
endforeach

# As a language's extension is: it exports a symbol, and leaves another to its host.
shared_module('extension', 'shims.c', dependencies: shims, c_args: '-Dcushim_release=from_the_host')
