ktr_layer(ktr_daemon . ktr_flow PkgConfig::INIH)
