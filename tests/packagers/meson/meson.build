# A user's project. It takes an installed cushim if there is one, and otherwise subprojects/cushim.
project('app', 'c')

shims = dependency('cushim-cuda', required: false)
if shims.found()
  dropin = dependency('cushim-cuda-dropin')
  simulator = dependency('cushim').get_variable('simulator')
else
  cmake = import('cmake')
  options = cmake.subproject_options()
  options.add_cmake_defines({
    'CUSHIM_BUILD_GENERATOR': get_option('generator'),
    'CUSHIM_CUDA_INCLUDE_DIR': get_option('headers'),
  })
  cushim = cmake.subproject('cushim', options: options)
  shims = [cushim.dependency('cushim_cuda'), cushim.dependency('cushim_runtime')]
  dropin = [cushim.dependency('cushim_cuda_dropin'), shims]
  simulator = cushim.target('cushim_sim').full_path()
endif

environment = {'CUSHIM_CUDA_LIBRARY': simulator}
test('shims', executable('shims', 'shims.c', dependencies: shims), env: environment)
test('dropin', executable('dropin', 'dropin.c', dependencies: dropin), env: environment)

# As a language's extension is: it exports a symbol, and leaves another to its host.
shared_module('extension', 'shims.c', dependencies: shims, c_args: '-Dcushim_release=from_the_host')
